"""Plain networks, their exact fixed-point form, and model files."""
