CREATE VIEW subjects AS
SELECT s.subject, s.condition, s.replicate, s.kind, s.seed, s.status, s.reason, c.levels, s.settings
FROM subject_log s JOIN conditions c USING (condition);

CREATE VIEW blocks AS
SELECT b.subject, s.condition, b.block, b.phase, b.task, b.learning, b.probe, b.due, b.tags,
       b.trained_before, b.trials, b.steps, b.outcome, b.criterion_at, b.seconds
FROM block_log b JOIN subject_log s USING (subject);

CREATE VIEW trials AS
SELECT t.subject, s.condition, b.phase, t.trial, i.trial_type, b.learning, t.trained, i.instruction,
       CASE WHEN t.choice >= 0 THEN json_extract(i.names, '$[' || t.choice || ']') END AS choice,
       nullif(t.correct, -1) AS correct,
       t.choice < 0 AS timed_out,
       CASE WHEN t.choice < 0 THEN 0 WHEN t.correct >= 0 THEN 20 * t.correct - 10 END AS score,
       t.steps, b.task, t.block, t.serial, b.probe, b.due,
       nullif(t.side, -1) AS side, t.reward / 1000.0 AS reward, t.moves,
       nullif(t.milliseconds, -1) AS milliseconds, json_patch(b.tags, i.tags) AS tags, i.meaning
FROM trial_log t
JOIN subject_log s ON s.subject = t.subject
JOIN block_log b ON b.subject = t.subject AND b.block = t.block
JOIN items i ON i.subject = t.subject AND i.item = t.item;

CREATE VIEW responses AS
SELECT subject, condition, phase, trial, step, trial_type, learning, trained, instruction, choice, expected,
       CASE WHEN expected IS NOT NULL THEN choice IS expected END AS correct,
       choice IS NULL AS timed_out,
       CASE WHEN response = 'scale' THEN CAST(choice AS INTEGER) END AS rating,
       role, reward, milliseconds, task, block, probe, due, tags
FROM (
  SELECT t.subject, s.condition, b.phase, t.trial, coalesce(r.step, 0) AS step, i.trial_type, b.learning, t.trained,
         coalesce(p.instruction, i.instruction) AS instruction, p.response,
         json_extract(coalesce(p.choices, i.names), '$[' || nullif(coalesce(r.choice, t.choice), -1) || ']') AS choice,
         json_extract(coalesce(p.choices, i.names), '$[' || nullif(coalesce(r.answer, i.answer), -1) || ']') AS expected,
         CASE r.role WHEN 1 THEN 'target' WHEN 2 THEN 'other' WHEN 3 THEN 'lure' END AS role,
         coalesce(r.reward, t.reward) / 1000.0 AS reward,
         nullif(coalesce(r.milliseconds, t.milliseconds), -1) AS milliseconds,
         b.task, t.block, b.probe, b.due, json_patch(b.tags, i.tags) AS tags
  FROM trial_log t
  JOIN subject_log s ON s.subject = t.subject
  JOIN block_log b ON b.subject = t.subject AND b.block = t.block
  JOIN items i ON i.subject = t.subject AND i.item = t.item
  LEFT JOIN response_log r ON r.subject = t.subject AND r.trial = t.trial
  LEFT JOIN item_steps p ON p.subject = t.subject AND p.item = t.item AND p.step = r.step
);

CREATE VIEW objects AS
SELECT o.subject, o.trial, json_extract(i.names, '$[' || o.rank || ']') AS name, nullif(o.position, -1) AS position,
       shape.label AS shape, colour.label AS colour, o.rank = t.choice AS chosen,
       CASE WHEN i.answer >= 0 THEN o.rank = i.answer END AS correct,
       shape.category, pattern.label AS pattern, nullif(relation.label, 'none') AS relation,
       o.size / 100.0 AS size, o.shade / 100.0 AS shade, o.morph / 100.0 AS morph, o.hue / 100.0 AS hue,
       CASE WHEN o.rgb >= 0 THEN printf('#%06x', o.rgb) END AS rgb,
       o.x / 100.0 AS x, o.y / 100.0 AS y, o.z / 100.0 AS z, o.angle, o.spin
FROM object_log o
JOIN trial_log t ON t.subject = o.subject AND t.trial = o.trial
JOIN items i ON i.subject = t.subject AND i.item = t.item
LEFT JOIN labels shape ON shape.attribute = 'shape' AND shape.code = o.shape
LEFT JOIN labels colour ON colour.attribute = 'colour' AND colour.code = o.colour
LEFT JOIN labels pattern ON pattern.attribute = 'pattern' AND pattern.code = o.pattern
LEFT JOIN labels relation ON relation.attribute = 'relation' AND relation.code = o.relation;

CREATE VIEW options AS
SELECT subject, trial, name AS option, position, shape, colour, chosen, correct, category, pattern, relation,
       size, shade, morph, hue, rgb, x, y, z, angle, spin
FROM objects WHERE position IS NOT NULL;

CREATE VIEW recordings AS
SELECT r.subject, b.condition, b.phase, r.block, b.due, r.name, r.label, r.part, r.value
FROM recording_log r JOIN blocks b USING (subject, block);
