"""Filters that pages and the API share."""

import django_filters as filters


class SubjectFilter(filters.FilterSet):
    search = filters.CharFilter("name", "icontains", label="Name contains")
    name = filters.CharFilter()


class AuditFilter(filters.FilterSet):
    user = filters.CharFilter("user__username", "iexact", label="Who")
    action = filters.CharFilter("action", "iexact", label="Action")
    target = filters.CharFilter("target", "icontains", label="What")
