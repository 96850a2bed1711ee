"""What a course needs beyond answers: derivations, exercises and grading."""
