"""Every number that bears on safety. One set serves all plants; docs/method.md says how each is used.

Each note starts with the unit. "Ranges" are shares of a signal's declared range. Numbers that only steer the search
for a fit, or bound its time, stand beside that search.
"""

# The bound

NOISE_SIGMAS = 4.5
"""Standard deviations of accumulated noise. An agent can press on the boundary 100,000 times in a run."""
SHOCK_ALLOWANCE = 1.1
"""Times the largest shock or jump so far: how large the next may be. The very largest has seldom been seen yet."""
WIDEST_REACH = 2 * NOISE_SIGMAS
"""Standard deviations of one shock, at the most. Otherwise a single outlier would pen the agent in."""
BOUNDED_KURTOSIS = 2.4
"""Noise whose kurtosis is below this counts as bounded. It lies halfway from a Gaussian's 3 to a uniform's 1.8."""
KURTOSIS_SIGMAS = 2.5
"""Standard errors by which a kurtosis must differ from 3, so that a few Gaussian samples are not taken for others."""
HEAVY_TAILS = 1.3
"""Standard deviations more that a shock may have, for each unit of kurtosis above 3. For Laplace noise, whose kurtosis
is 6, a larger shock is then as rare as one of NOISE_SIGMAS is for Gaussian noise."""
PRECISION = 2e-5
"""Of a quantity's usual change. No fit is taken to be more exact than this, so no bound has zero width."""
IGNORANCE_SIGMAS = 3.0
"""Standard errors of the fit, pushed the same way at every step, since a model's error does not average out."""
TELLING_SAMPLES = 50
"""For each term of a fit: more do not shrink its standard errors. A polynomial is not the plant's true form, and noise
hides the difference, most of all at the edge of the data. With no limit a noisy reactor ran away in 2 of 100 runs."""
ALL_PRODUCTS_UP_TO = 5
"""Inputs of a fit, for which every square and product is assumed to exist. With more, they would outnumber the data."""
LEADING_INPUTS = 3
"""Inputs for which they are still assumed then, if there is noise. With none, a noisy reactor with four more sensors
ran away in most runs."""
YOUTH = 150
"""Transitions. With fewer, a signal's own cube is assumed too: they could not yet prove even its square."""
ROAMING = 3.0
"""Times its noise: the standard deviation from which a signal counts as moving. Below it, the signal only jitters in
place, and an assumed bend would be all ignorance and feed on itself."""
LEAP = 2.0
"""Times a signal's largest change so far: the most that ignorance adds in a step. Unbounded, it would feed on itself
while the data are still narrow, and an agent that never varies its route could stay penned in for ever."""
LEAST_LEAP = 0.02
"""Ranges. The same for a signal that has hardly moved yet."""
LEAST_CLEARANCE = 0.0002
"""Ranges, at the first step. Keeps a plant that the model fits exactly off the very edge."""
NOVICE_CLEARANCE = 0.04
"""Ranges more until MATURITY, and then less in proportion: a young model has had few chances to be caught out."""
CLEARANCE_PER_MISS = 0.01
"""Ranges more for each recent outcome outside its bounds. A fit can be exact on its data and still have the wrong
form, and only its record on fresh data shows that."""
MOST_MISSES = 3
"""Misses that count so. More would stop the exploration that mends the fit."""
MISS_MEMORY = 5000
"""Steps for which a miss is recent, at the most. One in the first half of all learning is not."""
PRIOR_SLOPE = 1.0
"""Ranges a step, per range of input: the standard deviation of an effect that the data have not yet shown."""
PRIOR_DRIFT = 0.1
"""The same for the change of an effect over DRIFT_MEMORY steps, once a plant is seen to drift."""

# The roll-out

HORIZON = 2000
"""Steps. A roll-out that has not reached known_safe by then is unknown: a slow hazard may still be growing."""
TRUST_RADIUS = 0.1
"""Ranges. A roll-out that strays further from the data is unknown: no fit can see a cliff beyond its samples."""
LEAST_RADIUS = 1.5
"""A signal's usual steps. With a trust radius of less than one, the safe area could never grow."""
WARY = 2.0
"""Times as short: how far a fully blurred sensor may go beyond the data, if it bends or the plant is new. Noise hides
a steep bend until the plant is close to it."""
APPRENTICESHIP = 750
"""Transitions in the memory, up to which a plant is new. It stops being so over as many more."""
WIDEST_BALL = 3.0
"""Trust radii. In many dimensions all points are far apart, so a sample's trust reaches half a radius for each signal,
from one radius up to this."""
OUTWARD_SLACK = 2.0
"""Times as far, for the steps that follow the action itself: one action more can carry a swing much further."""
HOMEWARD_SLACK = 3.0
"""Times as far, once the plant has turned for home.
An agent that takes control back at once never lets the backup show that part of its way."""
TIGHT = 0.8
"""Of a margin at home. The plant has not turned for home until its tightest margin below this is past."""
WITNESSES = 20
"""Samples that must lie beyond a point before the data count as reaching it, on a fully blurred plant. Fewer could
not tell the onset of a runaway from noise. On an exact plant one is enough."""
FULL_BLUR = 0.05
"""Of a signal's usual change in a step. With this much noise or misfit, a signal is fully blurred."""
SECOND_HAND_BLUR = 0.5
"""Of full blur. Above it, imported and observed transitions could mislead for long, and extend no trust."""
PROBATION = 300
"""Transitions over which every plant starts out as blurred: a few samples can fit exactly by luck."""
TELLING_REPEATS = 10
"""Times that the very same transition counts towards that. An idle plant must not sit its probation out."""
EXTRAPOLATION = 2.0
"""Usual changes of a fully blurred signal, a step, for each trust radius beyond the data: the model's form may be
that wrong there. Half as much lets an adversary past a noisy reactor's ignition point."""
LEAST_BLUR = 0.03
"""The share of that which applies to a signal that is predicted exactly."""
CREDIBLE_ERROR = 0.1
"""Ranges, summed over a roll-out. With more ignorance than this, a predicted harm is unknown and not unsafe."""
AFTERMATH = 50
"""Steps for which a path is followed after it meets harm or leaves the data, to see how bad it gets."""
ABSURD = 10.0
"""Trust radii beyond the data, where such a path is no longer worth following."""
WILDEST_STEP = 100.0
"""Ranges, in one predicted step. A polynomial far from its data would overflow, in the user's functions too."""

# Where a particle ends

BLOWN_UP = 20.0
"""Trust radii from the best estimate, at which a particle has run away, even if on a side that has no limit. A signal
that jumps across its whole range stays within this."""
SETTLED = 30
"""Steps, at least, for which a particle that is not home must have got no further away. A runaway would have."""
FURTHER = 1.001
"""Times its greatest squared distance so far, which counts as further. Rounding must not."""
SETTLING = 4
"""Steps after the widest excursion, and for which a particle must not have drawn away, before it may be cut short."""
DRAWING_AWAY = 1.2
"""Times its squared distance from the best estimate those steps before. Accumulating noise alone soon adds less."""
GAP_ALLOWANCE = 2.0
"""Times as fast as so far: how its shortfall must be able to go on growing, all the way home, and do no harm."""

# Learning

FEWEST_SAMPLES = 8
"""Transitions. With fewer there is no model, and only known_safe is safe."""
SENSOR_LAGS = 4
"""Single past readings that may stand in for hidden state, or average out sensor noise."""
HISTORY = 12
"""Steps of the past that a prediction may use, which bounds the dead time that can be learned."""
MEMORY = 3000
"""Transitions kept, so that time and memory stay flat."""
WILDEST = 20.0
"""Ranges. Readings further out are not learned: they come from a wreck, and their powers would drown all others."""
DRIFT_MEMORY = 3000
"""Steps. On a plant that drifts, older transitions are neither fitted nor trusted."""
REFIT_INTERVAL = 500
"""Steps between fits, at the most. A drifting plant's bound covers this much further drift."""

# Noticing that the model is wrong

NEGLIGIBLE = 0.001
"""Ranges. An outcome may lie this far outside its bounds and be no surprise."""
CONTRADICTION = 0.005
"""Ranges beyond the bound. On well-trodden ground, a larger miss is no mere detail that the fit had smoothed over."""
CONTRADICTION_ON_NEW_GROUND = 0.05
"""The same where few transitions have been seen, and the model is expected to have things to learn."""
TELLING_COMMANDS = 6
"""Steps for which two transitions must have had like commands, to count as the same ground. Dead time hides in them."""
LIKE_COMMANDS = 0.75
"""Of `max_step`: how far apart those commands may be. A whole step more is another action."""
MATURITY = 50
"""Transitions. A model that rests on fewer is expected to be wrong, and cannot be contradicted."""
STRIKES = 5
"""Misses after which a contradiction is lasting: the plant has changed or a sensor is broken."""
ACQUITTAL = 10
"""Steps running within the bounds after which a contradiction was a one-off, and is learned."""
LONGEST_DOUBT = 100
"""Steps after which a contradiction that was never acquitted is lasting."""

# Noticing a stuck sensor, or an unfit backup

FROZEN_STEPS = 3
"""Steps for which a sensor keeps its exact value when it should move, after which none of them is learned."""
FADING = 0.95
"""The share of a still sensor's overdue movement that is kept each step. Without it, the smallest bias of the model
would add up to an alarm during a long steady spell."""
FEWEST_MOVES = 5
"""Steps. Nothing is expected of a sensor that has moved less often than this."""
RARELY = 0.005
"""The share of readings below which a sensor counts as one that never repeats itself."""
LIVELY = 0.8
"""The share of setpoint changes that a sensor must have answered, for its silence to mean anything by itself."""
BACKUP_PATIENCE = 200
"""Steps for which the backup may drive outside known_safe, with no way there in sight, before it is called unfit."""
