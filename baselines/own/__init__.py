"""Methods that users bring: a class of their own, or a folder of predictions."""
