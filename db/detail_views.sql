CREATE VIEW scores AS
SELECT t.subject, b.condition, b.phase, t.trial, s.key, json_extract(i.names, '$[' || o.rank || ']') AS option,
       s.position, s.label, s.list_position, s.score, s.chosen
FROM trial_log t
CROSS JOIN score_log s ON s.subject = t.subject AND s.block = t.block AND s.serial = t.serial
JOIN blocks b ON b.subject = t.subject AND b.block = t.block
JOIN items i ON i.subject = t.subject AND i.item = t.item
LEFT JOIN object_log o ON o.subject = t.subject AND o.trial = t.trial AND o.position = s.position;

-- `trial` is NULL for a rating, and `phrase`, `frame`, `row` and `col` are NULL for a trial.
CREATE VIEW replies AS
SELECT t.subject, b.condition, b.phase, t.trial, NULL AS phrase, NULL AS frame, NULL AS row, NULL AS col,
       r.reply, r.unparsable
FROM trial_log t
CROSS JOIN reply_log r ON r.subject = t.subject AND r.block = t.block AND r.serial = t.serial
JOIN blocks b ON b.subject = t.subject AND b.block = t.block
UNION ALL
SELECT r.subject, b.condition, b.phase, NULL, r.phrase, r.frame, c.row, c.col, r.reply, r.unparsable
FROM rating_reply_log r
JOIN blocks b ON b.subject = r.subject AND b.block = r.block
JOIN cell_log c ON c.subject = r.subject AND c.cell = r.cell;

-- How often each label and list position was chosen, of the answered trials that offered it.
CREATE VIEW answer_biases AS
WITH offers AS (
  SELECT *, count(*) OVER response AS alternative_count, max(chosen) OVER response AS answered
  FROM score_log WHERE list_position IS NOT NULL
  WINDOW response AS (PARTITION BY subject, block, serial, step)
), features AS (
  SELECT subject, 'label' AS feature, label AS value, chosen, alternative_count FROM offers WHERE answered
  UNION ALL
  SELECT subject, 'list_position', list_position, chosen, alternative_count FROM offers WHERE answered
)
SELECT subject, condition, feature, value, count(*) AS trials, avg(chosen) AS chosen,
       avg(1.0 / alternative_count) AS chance
FROM features JOIN subject_log USING (subject)
GROUP BY subject, feature, value;
