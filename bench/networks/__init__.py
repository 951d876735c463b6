"""The benchmark networks. Their weights are seeded noise, so they measure speed and agreement, not accuracy."""
