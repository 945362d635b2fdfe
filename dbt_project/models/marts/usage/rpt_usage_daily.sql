{{ usage_by('usage_date', 'usage_date', 'true') }}
