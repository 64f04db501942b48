"""One document as a page, a PDF and Markdown; and the tables as a workbook."""
