"""The dashboard's tables. Pages, CSV, XLSX, figures and the report all show the same `Table`."""
