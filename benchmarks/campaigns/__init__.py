"""Laboratory campaigns replayed: how many of the best trials does each adviser find?"""
