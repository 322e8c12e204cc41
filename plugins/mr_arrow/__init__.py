"""Read large inputs with native code: cut the wanted columns, and count equal records.

Whatever a reader here does not accept goes the core's way, which is the reference. Importers,
fields and reducers are known only by the capabilities that they declare.
"""
