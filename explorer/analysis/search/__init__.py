"""The search for flags that meet a goal.

An *edit* changes one setting. A *trial* runs our copy of the fusion passes under some edits. A *proposal* is
a trial that is worth showing to the user. Each file in `goals/` chooses edits, tries them, and returns
proposals.
"""
