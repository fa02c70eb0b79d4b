"""`gateway train`: a module for each method (`dp`, `nfq`, `q`, `backup`), which turns `samples` into a policy.

They share a model of the plant (`neighbours`, on `smoothing`), on which candidate policies have a `rehearsal`.
"""
