package checkpoint

import (
	"testing"
	"time"
)

func TestSaveKeepsTheImportStateWithItsHistory(t *testing.T) {
	staleVersion := ObjectVersion{"web-app", "1"}
	type history struct {
		minutes int64
		state   ImportState
	}
	for name, testCase := range map[string]struct {
		recordVersion            ObjectVersion
		storedTarget             string
		record, stored, expected history
	}{
		"upstream checkpoint cancels the import": {ObjectVersion{}, "", history{10, ImportPending}, history{50, ImportNone}, history{60, ImportNone}},
		"pending import is inherited":            {ObjectVersion{}, "", history{10, ImportNone}, history{50, ImportPending}, history{60, ImportPending}},
		"previous leader imported":               {ObjectVersion{}, "", history{10, ImportPending}, history{900, ImportComplete}, history{910, ImportComplete}},
		"both leaders imported":                  {ObjectVersion{}, "", history{905, ImportComplete}, history{900, ImportComplete}, history{905, ImportComplete}},
		"import covers a late checkpoint":        {ObjectVersion{}, "", history{900, ImportComplete}, history{50, ImportPending}, history{900, ImportComplete}},
		"concurrent import":                      {staleVersion, "", history{10, ImportPending}, history{900, ImportComplete}, history{900, ImportComplete}},
		"shorter concurrent import":              {staleVersion, "", history{10, ImportPending}, history{5, ImportComplete}, history{10, ImportPending}},
		"import of another target":               {ObjectVersion{}, "Job.batch/a", history{10, ImportPending}, history{900, ImportComplete}, history{10, ImportPending}},
		"pending import of another target":       {ObjectVersion{}, "Job.batch/a", history{10, ImportNone}, history{50, ImportPending}, history{10, ImportNone}},
	} {
		t.Run(name, func(t *testing.T) {
			stored := newObject("web-app", "web", "v3", testCase.stored.minutes)
			stored.SetAnnotations(map[string]string{ImportAnnotation: string(testCase.stored.state), TargetAnnotation: testCase.storedTarget})
			client, record := New(newFakeClient(stored)), newRecord(t, testCase.record.minutes, testCase.recordVersion)
			record.Import = testCase.record.state
			if err := client.Save(t.Context(), webKey, time.Now(), func(access func(*Record)) { access(record) }); err != nil {
				t.Fatal(err)
			}
			saved, _, err := client.Find(t.Context(), webKey)
			if err != nil {
				t.Fatal(err)
			}
			if actual := (history{int64(saved.History.SampledMinutes()), saved.Import}); actual != testCase.expected {
				t.Errorf("expected %v, actual %v", testCase.expected, actual)
			}
		})
	}
}
