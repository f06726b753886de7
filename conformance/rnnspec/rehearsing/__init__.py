"""Finds calls that run, for a function or class that comes with no demo. `finding.rehearsals` is the way in.

A *plan* gives each parameter a recipe, guessed from its name or place. A *trial* runs the plan and notes how far the
code got. The *search* changes one thing at a time, led by the error, until a trial runs to the end. A *rehearsal*
repeats that plan with plain values, for whoever wants to watch it.
"""
