"""Training the predictor of `transport`: its examples and its loss."""
