"""Traces a setup once, with Mitsuba's ray tracer and Dr.Jit kernels, into a ``Transport``.

``trace`` runs the steps, each of which has its modules:

1. Put the scene where kernels can read it: ``stage``, of ``surfaces``, ``lobes``, ``optics``,
   ``media`` and ``mirrors``.
2. Decide where paths are needed: ``survey``, ``budget``, ``samples``.
3. Trace light that scatters once: ``direct``.
4. Trace the rest: ``walker`` moves ``paths`` from ``queues`` over surfaces and on ``walks``
   through media; ``connections`` joins them to the other device; ``footprints`` pools them.
5. Sum light under ``keys``: in ``tables`` within a pass, and in ``sums`` across passes.
6. Build the operator: ``nodes``, ``interpolation``, ``assembly``.

The same kernels serve LLVM and CUDA. ``kernels`` says how numbers must enter them.
"""
