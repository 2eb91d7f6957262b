"""Why a pair has its weight: the waterfall, and the values and words that show it."""
