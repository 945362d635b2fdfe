select
    *,
    count(seed) over seeds as seed_count,
    min(median_wait_seconds) over seeds as lowest_median_wait_seconds,
    median(median_wait_seconds) over seeds as middle_median_wait_seconds,
    max(median_wait_seconds) over seeds as highest_median_wait_seconds,
    min(mean_wait_seconds) over seeds as lowest_mean_wait_seconds,
    median(mean_wait_seconds) over seeds as middle_mean_wait_seconds,
    max(mean_wait_seconds) over seeds as highest_mean_wait_seconds
from {{ source('simulations', 'runs') }}
window seeds as (partition by scenario, policy, backfill)
order by scenario, policy, backfill, seed
