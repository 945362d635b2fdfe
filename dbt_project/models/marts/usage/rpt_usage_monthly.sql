{{ usage_by("date_trunc('month', usage_date)::date", 'month_date', 'is_first_day_of_month') }}
