package v1alpha1

// Annotations on an autoscaler of either kind that configure its application metrics.
const (
	// MetricsSourceAnnotation, with the value MetricsSourcePlimsoll, makes this server scrape the Pods and Object
	// metrics even though another server holds the APIService of custom.metrics.k8s.io.
	MetricsSourceAnnotation = GroupName + "/metrics-source"
	MetricsSourcePlimsoll   = "plimsoll"

	// These override the pods' endpoint. With the suffix "." and a metric's name, each applies to that metric only.
	MetricsPortAnnotation   = GroupName + "/metrics-port"
	MetricsPathAnnotation   = GroupName + "/metrics-path"
	MetricsSchemeAnnotation = GroupName + "/metrics-scheme"

	// QueryAnnotationPrefix is followed by the name of an External metric. The value is its PromQL query.
	QueryAnnotationPrefix = "query." + GroupName + "/"
)
