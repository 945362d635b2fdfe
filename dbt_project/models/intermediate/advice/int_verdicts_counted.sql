-- One row per block and inference, with how many attempts it matched, missed and could not judge.
select * from {{ ruled('verdicts') }}
