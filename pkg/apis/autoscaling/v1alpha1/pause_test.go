package v1alpha1

import "testing"

func FuzzPauseSurvivesItsMessage(f *testing.F) {
	for _, text := range []string{`{"until": "2030-01-31T12:00:00+01:00"}`, `{"until": "2030-01-31T12:00:00Z", "replicas": 0}`, `{"replicas": 3}`, "true"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pause, err := ParsePause(text)
		if year := pause.Until.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if actual, isParsed := ParsePauseMessage(pause.FormatMessage()); !isParsed || actual.FormatMessage() != pause.FormatMessage() {
			t.Errorf("%q is read as %q", pause.FormatMessage(), actual.FormatMessage())
		}
	})
}
