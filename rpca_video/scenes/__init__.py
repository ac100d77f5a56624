"""Scene detection: which frames show which view.

`signature` describes a frame, `survey` finds shots and groups them into views, `clustering` turns
those into a classifier, and `segmentation` labels every frame.
"""
