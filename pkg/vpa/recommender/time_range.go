package recommender

import "time"

// FirstSampleAt returns the timestamp of the earliest sample, or the zero time if there is none.
func (h *History) FirstSampleAt() time.Time { return h.firstSampleAt }
