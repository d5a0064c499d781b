collect_ignore = ["cases", "right"]  # learners' scripts, which train when they are imported
