"""The specs of the built-in measures, which pyproject.toml declares in the entry-point group `wuglab.measures`."""

from wuglab.protocols.models import agreement_measures, measures, psychophysics_measures, spatial_measures
from wuglab.protocols.models.measure_registry import MeasureSpec

ACCURACY = MeasureSpec(
    settings_model=measures.Accuracy,
    description="The proportion of trials answered correctly.",
    function_path="wuglab.analysis.measures.trial_means:compute_accuracy",
)
AGE_OF_ACQUISITION = MeasureSpec(
    settings_model=measures.AgeOfAcquisition,
    description="When words became known, with censoring.",
    function_path="wuglab.analysis.measures.word_knowledge:compute_age_of_acquisition",
)
ATTENTION = MeasureSpec(
    settings_model=measures.Attention,
    description="Attention on each layer of the visual encoder.",
    function_path="wuglab.analysis.measures.attention:compute_layer_attention",
)
CHOICE_SHARE = MeasureSpec(
    settings_model=measures.ChoiceShare,
    description="Which of two conflicting cues the choice follows.",
    function_path="wuglab.analysis.measures.trial_means:compute_choice_share",
)
COMPOSITION = MeasureSpec(
    settings_model=spatial_measures.Composition,
    description="Whether ratings tell one connective from another.",
    function_path="wuglab.analysis.measures.spatial.measures:compute_composition",
)
EMBEDDINGS = MeasureSpec(
    settings_model=measures.Embeddings,
    description="How word embeddings cluster by class.",
    function_path="wuglab.analysis.measures.embeddings:compute_embedding_clustering",
)
ERROR_CONSISTENCY = MeasureSpec(
    settings_model=agreement_measures.ErrorConsistency,
    description="Whether subjects are right and wrong on the same items.",
    function_path="wuglab.analysis.measures.agreement:compute_error_consistency",
)
LEARNING_CURVE = MeasureSpec(
    settings_model=measures.LearningCurve,
    description="Accuracy over training, with a curve fitted to each subject.",
    function_path="wuglab.analysis.measures.learning_curve:compute_learning_curve",
)
MEAN = MeasureSpec(
    settings_model=measures.Mean,
    description="The mean of a logged column or a numeric tag.",
    function_path="wuglab.analysis.measures.trial_means:compute_mean",
)
PREFERENCE = MeasureSpec(
    settings_model=measures.Preference,
    description="Which of two options is chosen.",
    function_path="wuglab.analysis.measures.trial_means:compute_preference",
)
RANK_CORRELATION = MeasureSpec(
    settings_model=agreement_measures.RankCorrelation,
    description="Whether subjects order the items alike.",
    function_path="wuglab.analysis.measures.agreement:compute_rank_correlation",
)
PSYCHOMETRIC = MeasureSpec(
    settings_model=psychophysics_measures.Psychometric,
    description="The threshold and slope of a psychometric function fitted to each subject.",
    function_path="wuglab.analysis.measures.psychometric:compute_psychometric_function",
)
RATING = MeasureSpec(
    settings_model=psychophysics_measures.Rating,
    description="The mean rating on a scale.",
    function_path="wuglab.analysis.measures.trial_means:compute_rating",
)
SCORE = MeasureSpec(
    settings_model=measures.Score,
    description="The mean score, from -10 to 10.",
    function_path="wuglab.analysis.measures.trial_means:compute_score",
)
SETTING = MeasureSpec(
    settings_model=measures.Setting,
    description="The value of one of a subject's settings.",
    function_path="wuglab.analysis.measures.subject_setting:read_setting",
)
SIGNAL_DETECTION = MeasureSpec(
    settings_model=psychophysics_measures.SignalDetection,
    description="d′, the criterion, and the hit and false-alarm rates of yes/no responses.",
    function_path="wuglab.analysis.measures.signal_detection:compute_signal_detection",
)
TEMPLATE_FIT = MeasureSpec(
    settings_model=spatial_measures.TemplateFit,
    description="How well ratings match the true spatial templates, beside four baselines.",
    function_path="wuglab.analysis.measures.spatial.measures:compute_template_fit",
)
TRIALS_TO_CRITERION = MeasureSpec(
    settings_model=measures.TrialsToCriterion,
    description="How long learning took, with censoring.",
    function_path="wuglab.analysis.measures.trials_to_criterion:compute_trials_to_criterion",
)
VOCABULARY = MeasureSpec(
    settings_model=measures.Vocabulary,
    description="How many words are known.",
    function_path="wuglab.analysis.measures.word_knowledge:compute_vocabulary_size",
)
