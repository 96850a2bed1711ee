"""Questions about a problem or its solution, with a folder for each public function.

They share `mistakes.py` (which rows a solution gets wrong), `parameter.py` (what a sweep varies),
`refitting.py` (solving again) and `training_rows.py`. `predictions.py` is the predict command's
result.
"""
