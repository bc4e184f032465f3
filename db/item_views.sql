CREATE VIEW item_ids AS
SELECT t.subject, t.trial, i.trial_type || ' ' || i.tags AS item_id
FROM trial_log t JOIN items i ON i.subject = t.subject AND i.item = t.item;
