"""Tracing a setup once into a transport operator. Import after `runtime.activate()`."""
