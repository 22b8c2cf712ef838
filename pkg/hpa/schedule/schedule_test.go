package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestWindowIsOpenDuringScheduledPeriods(t *testing.T) {
	// Paris skips 02:00-03:00 on 28 March 2027 (01:00Z) and repeats it on 31 October (01:00Z).
	for _, tc := range []struct {
		name, cron, zone, duration string
		day                        string
		expected                   string // The day's open periods, in UTC.
	}{
		{"the zone defaults to UTC", "30 8 * * *", "", "90m", "2027-01-05", "08:30-10:00"},
		{"extra spaces are ignored", " 30  8 * * * ", " UTC ", "1.5h", "2027-01-05", "08:30-10:00"},
		{"standard time", "0 9 * * *", "Europe/Paris", "1h", "2027-03-27", "08:00-09:00"},
		{"daylight saving time", "0 9 * * *", "Europe/Paris", "1h", "2027-03-28", "07:00-08:00"},
		{"a skipped start time is delayed", "30 2 * * *", "Europe/Paris", "20m", "2027-03-28", "01:30-01:50"},
		{"a skipped start with a negative UTC offset", "30 2 * * *", "America/New_York", "20m", "2027-03-14", "07:30-07:50"},
		{"a skipped midnight", "@daily", "America/Santiago", "1h", "2027-09-05", "04:00-05:00"},
		{"a repeated start time applies once", "30 2 * * *", "Europe/Paris", "20m", "2027-10-31", "00:30-00:50"},
		{"hourly windows leave no gap in a repeated hour", "0 * * * *", "Europe/Paris", "1h", "2027-10-31", "00:00-00:00"},
		{"the duration is elapsed time", "0 1 * * sun", "Europe/Paris", "4h", "2027-03-28", "00:00-04:00"},
		{"a window extends past midnight", "0 22 * * mon", "UTC", "5h", "2027-01-05", "00:00-03:00"},
		{"overlapping windows merge", "0 8,9 * * *", "UTC", "90m", "2027-01-05", "08:00-10:30"},
		{"weekdays use the time zone", "0 7 * * wed", "Asia/Tokyo", "1h", "2027-01-05", "22:00-23:00"},
		{"closed on a non-matching day", "0 8 * * sat,sun", "UTC", "1h", "2027-01-05", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			window, err := Parse(tc.cron, tc.zone, tc.duration)
			if err != nil {
				t.Fatal(err)
			}
			day, err := time.Parse(time.DateOnly, tc.day)
			if err != nil {
				t.Fatal(err)
			}
			actual, wasOpen := "", false
			for minute := range 24*60 + 1 {
				now := day.Add(time.Duration(minute) * time.Minute)
				isOpen := minute < 24*60 && window.IsOpen(now)
				if isOpen && !wasOpen {
					actual += now.Format("15:04")
				} else if wasOpen && !isOpen {
					actual += now.Format("-15:04")
				}
				wasOpen = isOpen
			}
			if actual != tc.expected {
				t.Errorf("open periods = %q, expected %q", actual, tc.expected)
			}
		})
	}
}

func TestParseTreatsCommonSpellingsAsCanonicalOnes(t *testing.T) {
	for spelling, canonical := range map[[3]string][3]string{
		{"0 8 * * 7", "", "1d"}:                              {"0 8 * * 0", "UTC", "24h"},
		{"0 8 * * 5-7", "", "9H"}:                            {"0 8 * * 0,5,6", "UTC", "9h"},
		{"0 8 * * 0-7", "", "1h"}:                            {"0 8 * * 0-6", "UTC", "1h"},
		{"0 8 * * Friday,tues", "", "1h"}:                    {"0 8 * * 2,5", "UTC", "1h"},
		{"0 8 * * fri-mon", "", "1h"}:                        {"0 8 * * 0,1,5,6", "UTC", "1h"},
		{"0 8 * * MONDAY-sunday/2", "", "1h"}:                {"0 8 * * 0,1,3,5", "UTC", "1h"},
		{"0 22-1 * November-feb *", "", "1h"}:                {"0 0,1,22,23 * 1,2,11,12 *", "UTC", "1h"},
		{"0 9/6 * * *", "", "1h"}:                            {"0 9,15,21 * * *", "UTC", "1h"},
		{"@DAILY", "", "1h"}:                                 {"0 0 * * *", "UTC", "1h"},
		{"CRON_TZ=Asia/Tokyo @daily", "", "1h"}:              {"@daily", "Asia/Tokyo", "1h"},
		{"TZ=Asia/Tokyo  0 8 * * *", "Asia/Tokyo", "1 hour"}: {"0 8 * * *", "Asia/Tokyo", "1h"},
	} {
		actual, err := Parse(spelling[0], spelling[1], spelling[2])
		expected, _ := Parse(canonical[0], canonical[1], canonical[2])
		if err != nil || *actual.cronSchedule != *expected.cronSchedule || actual.zone.String() != expected.zone.String() || actual.duration != expected.duration {
			t.Errorf("Parse(%q) = %+v, %v, expected the same as %q", spelling, actual, err, canonical)
		}
	}
}

func TestParseErrorNamesInvalidInput(t *testing.T) {
	for _, tc := range []struct{ cron, zone, duration, expected string }{
		{"0 25 * * *", "UTC", "1h", `cron "0 25 * * *"`},
		{"0 0 8 * * *", "UTC", "1h", "5 fields"},
		{"0 0 30 2 *", "UTC", "1h", "no date matches"},
		{"@every 1h", "UTC", "1h", "no fixed start"},
		{"TZ=UTC", "UTC", "1h", "5 fields"},
		{"every day", "UTC", "1h", `cron "every day"`},
		{"0 8 * * 8", "UTC", "1h", "above maximum"},
		{"CRON_TZ=Asia/Tokyo @daily", "UTC", "1h", `contradicts timeZone "UTC"`},
		{"CRON_TZ=PST @daily", "", "1h", `timeZone "PST"`},
		{"@daily", "Europe/Pariss", "1h", `timeZone "Europe/Pariss"`},
		{"@daily", "Local", "1h", `timeZone "Local"`},
		{"@daily", "UTC", "0s", `duration "0s"`},
		{"@daily", "UTC", "99999999999h", `duration "99999999999h"`},
	} {
		if _, err := Parse(tc.cron, tc.zone, tc.duration); err == nil || !strings.Contains(err.Error(), tc.expected) {
			t.Errorf("Parse(%q, %q, %q) = %v, expected an error containing %q", tc.cron, tc.zone, tc.duration, err, tc.expected)
		}
	}
}

func FuzzParseAndIsOpen(f *testing.F) {
	f.Add("*/5 8-17 * * mon-fri", "Australia/Lord_Howe", "10m", int64(1_800_000_000))
	f.Add("0 0 29 2 *", "Pacific/Apia", "2000000h", int64(0))
	f.Fuzz(func(t *testing.T, cron, zone, duration string, seconds int64) {
		window, err := Parse(cron, zone, duration)
		if err != nil {
			return
		}
		now := time.Unix(seconds%(1<<32), 0)
		if window.IsOpen(now) != window.IsOpen(now.In(window.zone)) {
			t.Errorf("IsOpen(%v) depends on the location of its argument", now)
		}
	})
}
