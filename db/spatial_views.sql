-- For each block, the `study` blocks that its subject, or its copy of the subject, had begun by then.
CREATE VIEW lessons AS
SELECT b.subject, b.block, s.block AS lesson
FROM block_log b JOIN block_log s ON s.subject = b.subject AND s.block < b.block AND s.task = 'study'
WHERE NOT s.probe OR (b.probe AND s.due = b.due AND s.trained_before = b.trained_before);

-- One row for a sentence, with JSON arrays over the cells of `cell_log`.
CREATE VIEW templates AS
SELECT subject, condition, phase, trained, phrase, phrase_type, frame,
       instances IS NULL AS held_out, coalesce(instances, 0) AS instances, coalesce(taught, 0) > 0 AS seen,
       block, probe, due, tags, words, ratings, expected
FROM (
  SELECT r.*, s.condition, b.phase, b.trained_before AS trained, b.probe, b.due, b.tags, p.phrase_type, p.words, p.expected,
         (SELECT sum(i.instances) FROM lessons l JOIN study_log i ON i.subject = l.subject AND i.block = l.lesson
          WHERE l.subject = r.subject AND l.block = r.block AND i.phrase = r.phrase) AS instances,
         (SELECT sum(i.taught) FROM lessons l JOIN study_log i ON i.subject = l.subject AND i.block = l.lesson
          WHERE l.subject = r.subject AND l.block = r.block AND i.phrase = r.phrase) AS taught
  FROM rating_log r
  JOIN subject_log s ON s.subject = r.subject
  JOIN block_log b ON b.subject = r.subject AND b.block = r.block
  JOIN phrase_log p ON p.subject = r.subject AND p.phrase = r.phrase
);

CREATE VIEW ratings AS
SELECT t.subject, t.condition, t.phase, t.trained, t.phrase, t.phrase_type, t.frame, t.held_out, t.instances,
       c.row, c.col, j.value AS rating, json_extract(t.expected, '$[' || j.key || ']') AS expected,
       t.seen, t.block, t.probe, t.due, t.tags
FROM templates t
CROSS JOIN json_each(t.ratings) j
CROSS JOIN cell_log c ON c.subject = t.subject AND c.cell = j.key
WHERE j.value IS NOT NULL;

CREATE VIEW studied AS
SELECT i.subject, b.condition, b.phase, i.block, i.phrase, p.phrase_type, i.frame, c.row, c.col,
       j.value + json_extract(i.validation, '$[' || j.key || ']') AS instances,
       j.value AS training, json_extract(i.validation, '$[' || j.key || ']') AS validation
FROM study_log i
JOIN blocks b ON b.subject = i.subject AND b.block = i.block
JOIN phrase_log p ON p.subject = i.subject AND p.phrase = i.phrase
CROSS JOIN json_each(i.training) j
CROSS JOIN cell_log c ON c.subject = i.subject AND c.cell = j.key
WHERE j.value IS NOT NULL;

CREATE VIEW losses AS
SELECT l.subject, b.condition, b.phase, l.block, l.epoch, b.trained_before + l.epoch * (NOT b.probe) AS trained,
       l.training_loss, l.validation_loss, b.probe, b.due, b.tags
FROM loss_log l JOIN blocks b USING (subject, block);
