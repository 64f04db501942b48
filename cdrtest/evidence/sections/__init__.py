"""The parts of the report. Each function turns results into blocks of the document."""
