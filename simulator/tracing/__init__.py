"""Traces a setup once, with Mitsuba's ray tracer and Dr.Jit kernels, into a ``Transport``."""
