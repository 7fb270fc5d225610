"""Any functional model as a list of steps, and the rewrites that make it faster."""
