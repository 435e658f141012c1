"""Carrying out plans, in this process or on workers.

In: plans and their datasets. `batches` cuts them up, and `runner` hands each batch to a `worker`,
which fits and scores one method in a trial.
Out: rows, pictures and models in a `folder.RunFolder`, each saved as soon as it is known.
"""
