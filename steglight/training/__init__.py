"""The Trainer, its tuning, and the LightningModules."""
