"""Agreement dashboards, adjudication and reports."""
