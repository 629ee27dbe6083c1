"""Robinson's K-D-B tree, for rows that need not fit in memory.

From the bottom up: `database` guards an SQLite file, `transactions` reads and writes its pages, and `pages`
and `regions` say what is in one. `editing` and `loading` change the tree, `walk` and `windows` search it
through a `cache`, and `store` stands behind an index.
"""
