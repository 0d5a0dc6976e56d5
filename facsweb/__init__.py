"""The Django project: pages, API, jobs and commands."""
