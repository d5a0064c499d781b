"""The intermediate representations: graphs of arrays, and programs of scalars."""
