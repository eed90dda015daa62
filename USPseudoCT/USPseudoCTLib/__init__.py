"""The USPseudoCT module: its scene logic and its panel."""
