-- No rows, with the columns of `distrusted`, for the tables of samples other than the GPUs'.
select
    0 as slot_id,
    false as is_mixed,
    false as is_load_wrong,
    false as is_profile_wrong,
    false as is_power_wrong,
    '' as reason
where false
