package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
)

// WaitForWebhookPath waits until the replica accepts the token of the webhook at handlerPath, such as
// admission.PodsPath, and returns the path with that token.
func (s *Server) WaitForWebhookPath(ctx context.Context, handlerPath string) (webhookPath string, err error) {
	err = s.WaitUntil(ctx, func(ctx context.Context) error {
		configuration, err := s.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "metrics-server-vertical", metav1.GetOptions{})
		if err != nil {
			return err
		}
		for i := range configuration.Webhooks {
			if webhookPath = admission.GetWebhookPath(&configuration.Webhooks[i]); path.Dir(webhookPath) == handlerPath {
				return s.checkWebhookPath(ctx, webhookPath)
			}
		}
		return fmt.Errorf("no webhook has a token below %s", handlerPath)
	})
	return webhookPath, err
}

func (s *Server) checkWebhookPath(ctx context.Context, webhookPath string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+webhookPath, nil)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusMethodNotAllowed {
		return fmt.Errorf("GET %s returned %s, expected 405", webhookPath, response.Status)
	}
	return nil
}
