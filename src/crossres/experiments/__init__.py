"""One module for each protocol. :mod:`crossres.experiments.job` says what such a module provides."""
