"""The ray-caster."""
