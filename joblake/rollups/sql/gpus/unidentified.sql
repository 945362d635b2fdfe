-- One row if a GPU's series has no identifier, so that `rounds` may have rows. Else none.
select 1
where exists (
    select 1 from series
    where scope = 'gpu' and is_unidentified
)
