// Package metaopenapi holds the OpenAPI models of k8s.io/apimachinery, as "make generate" writes them.
// k8s.io/apiextensions-apiserver exports the same models, but importing it links all of its API types into the server.
package metaopenapi
