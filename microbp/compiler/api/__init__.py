"""`bp.compile`: match a call to a program, build one, or run uncompiled."""
