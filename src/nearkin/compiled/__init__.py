"""How Python becomes machine code: the compile decorators, their cache, the vector type and threads.

Nothing here knows about distances. Importing a module of this layer compiles nothing.
"""
