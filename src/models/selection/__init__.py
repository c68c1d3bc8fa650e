"""Choosing inputs: by a test against shuffling, or by the octane paper's grades and MIC."""
