// Package servingcert issues and rotates the serving certificate, and publishes its CA to kube-apiserver.
//
// Invariants:
//   - All replicas serve the same certificate, which is stored in one Secret. Every replica runs the same
//     reconcile, and every write is conditional on resourceVersion, so no leader election is needed.
//   - A renewal fails no request. The new CA is published first, the new certificate is served one
//     overlap period later, and the old CA is removed after a second one.
//   - No CA key is stored. Each certificate has its own CA, which therefore cannot sign another.
//   - Only objects that have [InjectAnnotation] are modified.
//   - An APIService keeps insecureSkipTLSVerify while any of its pods serves another certificate.
//
// A [Rotator] is safe for concurrent use.
package servingcert
