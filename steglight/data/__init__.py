"""Image sources and LightningDataModules."""
