CREATE VIEW inputs AS
SELECT i.subject, s.condition, i.trial, i.response, i.milliseconds, i.device, i.focus_losses, i.resumed
FROM input_log i JOIN subject_log s USING (subject);
