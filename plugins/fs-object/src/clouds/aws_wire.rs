//! Carries the calls of AWS's own credential providers, so that the program has one HTTP client.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use howdah_core::Result;
use howdah_http::{LazyClient, Reach, broken, read_body};

use crate::transport::within;

const CONNECTING: Duration = Duration::from_secs(4);
const ANSWERING: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: usize = 1 << 20;

#[derive(Clone, Debug)]
struct Wire(LazyClient);

pub fn client() -> SharedHttpClient {
    let wire = Wire(LazyClient::new(Reach::Secure, CONNECTING));
    http_client_fn(move |_, _| SharedHttpConnector::new(wire.clone()))
}

impl Wire {
    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse> {
        let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut answer = self.0.get()?.execute(request.try_into().map_err(broken)?).await.map_err(broken)?;
        let body = String::from_utf8(read_body(&mut answer, LONGEST_ANSWER).await?)?;
        // MinIO leaves the role's name empty. AWS's own command takes that, and its crate does not.
        let body = body.replace("<Arn></Arn>", "<Arn>arn:aws:sts:::</Arn>");
        let mut whole = http::Response::new(SdkBody::from(body));
        (*whole.status_mut(), *whole.headers_mut()) = (answer.status(), answer.headers().clone());
        whole.headers_mut().remove(http::header::CONTENT_LENGTH);
        Ok(whole.try_into()?)
    }
}

impl HttpConnector for Wire {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let exchange = within(ANSWERING, self.clone().exchange(request));
        HttpConnectorFuture::new(async move {
            exchange
                .await
                .and_then(|answer| answer)
                .map_err(|error| ConnectorError::io(error.to_string().into()))
        })
    }
}
