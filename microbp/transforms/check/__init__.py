"""The check: hold a derivative against the plain function, so that it is right or refused.

`schedule` makes each call of a transform, and decides from the run's `log` and the function's
`history` whether to check it. The `examination` then runs the function again through a `probe`, and
asks the `differences` whether they contradict the `claim`, beyond the `bounds` of honest error. It
keeps the answer, replaces it by a `limit`, or raises one of the `refusals`.
"""
