"""An exam's files: its record, its sheets, and the class's answers."""
