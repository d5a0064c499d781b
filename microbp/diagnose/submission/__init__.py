"""Everything round the judging of a script: its file, its process, its report and its course."""
